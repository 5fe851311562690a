openapi: 3.1.0
info: {title: Shop API, version: "1"}
paths:
  /orders/{orderId}/customer:
    get:
      operationId: getOrderCustomer
      parameters: [{$ref: "#/components/parameters/Id"}]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Customer"}}}}}
  /orders:
    get:
      operationId: listOrders
      parameters:
        - {name: page, in: query, schema: {$ref: "#/components/schemas/PageNo"}}
        - {name: size, in: query, schema: {anyOf: [{type: integer, maximum: 25}, {type: "null"}]}}
      responses: {"200": {content: {application/json: {schema: {properties: {count: {type: integer}, totalCount: {type: integer}, data: {type: array, items: {$ref: "#/components/schemas/Order"}}}}}}}}
  /orders/{orderId}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getOrder
      responses: {"200": {content: {application/json: {schema: {properties: {data: {$ref: "#/components/schemas/Order"}}}}}}}
    patch:
      operationId: updateOrder
      requestBody: {content: {application/json: {schema: {properties: {note: {type: [string, "null"]}, priority: {type: string, default: normal}, kind: {const: 2}}}}}}
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}}
  /customers:
    get:
      operationId: listCustomers
      parameters: [{name: starting_after, in: query, schema: {type: string}}, {name: limit, in: query, schema: {type: integer}}]
      responses: {"200": {content: {application/json: {schema: {properties: {has_more: {type: boolean}, data: {type: array, items: {$ref: "#/components/schemas/Customer"}}}}}}}}
  /customers/{id}:
    get:
      operationId: getCustomer
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Customer"}}}}}
components:
  parameters: {Id: {name: orderId, in: path, required: true, schema: {type: string}}}
  schemas:
    PageNo: {type: integer, minimum: 0, default: 0}
    Customer: {properties: {id: {type: string}, name: {type: string}}}
    Order: {properties: {orderId: {type: string}, totalPrice: {type: number}, items: {type: array, items: {properties: {sku: {type: string}}}}}}
