# An asset register: devices that belong to customers, and their repairs.
# `python -m examples.asset_register` serves a made-up one.
system: assets
display_name: Asset register
url_env: ASSETS_API_URL
base_path: /v1
key: {env: ASSETS_API_KEY, header: X-Api-Key}

# The people that `operation_user_id` refers to. The sync links them to users.
people:
  path: /technicians
  rows: .
  id: id
  name: name
  casdoor_sub: sso_id

entities:
  device:
    id: id
    fields: [id, name, status, price, customer.code, customer.name, technician_id]
    search: [name, customer.name]
    owner: {customer_id: customer.code, operation_user_id: technician_id}
    inherits_salesperson: true
    get: {path: "/devices/{id}"}
    scan: &devices
      path: /devices
      rows: items
      paging: {style: page, parameter: page, size_parameter: per_page, size: 50, total: total}
  repair:
    id: id
    parent: {entity: device, field: device_id}
    fields: [id, device_id, note, cost, currency]
  model:
    fields: [name, warranty_years]

tools:
  list_devices:
    shape: listing
    entity: device
    description: List or search the devices that the caller may see.
    <<: *devices
    arguments:
      properties:
        status: {type: string, enum: [active, retired], description: Only devices in this state.}

  get_device:
    shape: on_record
    entity: device
    argument: device_id
    description: Read one device, by the `id` that the list of devices gives.
    arguments: &one_device
      properties:
        device_id: {type: integer, minimum: 1, description: The device's `id`.}
      required: [device_id]

  list_repairs:
    shape: listing
    entity: repair
    description: List the repairs of the devices that the caller may see.
    path: /repairs
    rows: data
    paging: {style: cursor, parameter: after, size_parameter: limit, size: 50, next: meta.next}

  repair_costs:
    shape: aggregate
    of: list_repairs
    description: Get the total cost of repairs.
    path: /repairs/summary
    sums: {cost: total_cost}
    currency: currency

  register_device:
    shape: create
    entity: device
    argument: customer
    description: Add a device to the register. Each call adds one.
    method: POST
    path: /devices
    arguments:
      properties:
        name: {type: string, minLength: 1, maxLength: 100, description: What the device is called.}
        customer: {type: string, description: The customer's code. Customers leave it out.}
      required: [name]
    send_as: {customer: customer_code}
    requires_confirmation: false

  retire_device:
    shape: on_record
    entity: device
    argument: device_id
    returns: device
    description: Take a device out of service. It cannot be undone.
    method: POST
    path: /devices/{device_id}/retire
    arguments: *one_device
    rejects: {409: This device is already retired.}

  list_models:
    shape: ownerless
    entity: model
    description: List the device models on sale, with their warranties.
    path: /models
    rows: .
