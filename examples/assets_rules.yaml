# Who may use the example asset register, and what they see of it.
- {model: policies.toolpermission, fields: {tool: assets.list_devices, role: customer}}
- {model: policies.toolpermission, fields: {tool: assets.get_device, role: customer}}
- {model: policies.toolpermission, fields: {tool: assets.list_repairs, role: customer}}
- {model: policies.toolpermission, fields: {tool: assets.repair_costs, role: customer}}
- {model: policies.toolpermission, fields: {tool: assets.register_device, role: customer}}
- {model: policies.toolpermission, fields: {tool: assets.list_models, role: customer}}
- {model: policies.toolpermission, fields: {tool: assets.list_devices, role: internal_tech}}
- {model: policies.toolpermission, fields: {tool: assets.retire_device, role: internal_tech}}
- model: policies.datascope
  fields: {role: customer, source_system: assets, entity_type: device, scope: {customer_id: $user.customer_id}}
- model: policies.datascope
  fields: {role: internal_tech, source_system: assets, entity_type: device, scope: {operation_user_id: $self}}
- model: policies.fieldpolicy
  fields: {source_system: assets, entity_type: device, field_path: price, policy: mask,
    roles: [super_admin]}
# A customer's code signs its holder in to gongdan.
- model: policies.fieldpolicy
  fields: {source_system: assets, entity_type: device, field_path: customer.code, policy: mask,
    roles: [super_admin, internal_ops]}
