openapi: 3.0.3
info: {title: Assets API, version: "1"}
servers: [{url: "https://assets.example.com/{version}", variables: {version: {default: v1}}}]
paths:
  /devices:
    get:
      operationId: listDevices
      summary: List devices.
      parameters:
        - {name: page, in: query, schema: {type: integer}}
        - {name: per_page, in: query, schema: {type: integer, maximum: 50}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
      responses:
        200:
          description: A page.
          content:
            application/json:
              schema:
                properties:
                  total: {type: integer}
                  items: {type: array, items: {$ref: "#/components/schemas/Device"}}
  /devices/{deviceId}:
    parameters: &device [{name: deviceId, in: path, required: true, schema: {type: integer}}]
    get:
      operationId: getDevice
      responses: &one
        200:
          description: A device.
          content: {application/json: {schema: {$ref: "#/components/schemas/Device"}}}
  /devices/{deviceId}/retire:
    parameters: *device
    post:
      requestBody:
        content:
          application/json:
            schema:
              properties:
                id: {type: integer, readOnly: true}
                lastDay: {anyOf: [{type: string, format: date}, {type: "null"}]}
      responses: *one
  /photos:
    post:
      requestBody: {content: {image/png: {}}}
      responses: {204: {description: Stored.}}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Api-Key}
  schemas:
    Status: {type: string, enum: [active, retired, null], nullable: true}
    Device:
      allOf:
        - properties: {id: {type: integer}, status: {$ref: "#/components/schemas/Status"}}
        - properties:
            customer: {properties: {code: {type: string}}}
            replaces: {$ref: "#/components/schemas/Device"}
            maker: {$ref: "makers.yaml#/Maker"}
