// Usage: node mcp_client.js LIBRARY URL TOKEN TOOL. Prints the tools' names and one call's result.
const [library, url, token, name] = process.argv.slice(2);

const { Client, StreamableHTTPClientTransport } =
  library === "sdk"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");

const options = library === "client-auto" ? { versionNegotiation: { mode: "auto" } } : {};
const client = new Client({ name: "test", version: "1" }, options);
const transport = new StreamableHTTPClientTransport(new URL(url), {
  requestInit: { headers: { Authorization: `Bearer ${token}` } },
});
await client.connect(transport);
const { tools } = await client.listTools();
const result = await client.callTool({ name, arguments: {} });
const denied = await client.callTool({ name: "xiaoshou_search_customers", arguments: {} });
const version = transport.protocolVersion;
await client.close();
console.log(JSON.stringify({ version, names: tools.map((tool) => tool.name), result, denied }));
