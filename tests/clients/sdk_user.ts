// Uses the TypeScript SDK as an installed package would be. Each part returns what it saw.
import * as sdk from "enterprise-gateway-client";

type Ticket = { id: string; status: string };

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

async function failure(attempt: Promise<unknown>): Promise<sdk.GatewayError> {
  const outcome = await attempt.catch((error) => error);
  if (outcome instanceof sdk.GatewayError) return outcome;
  throw new Error(`Expected a refusal, not ${JSON.stringify(outcome)}`);
}

async function openTicket(client: sdk.Client): Promise<Ticket> {
  const params = { status: "IN_PROGRESS" };
  return (await client.tools.call<Ticket[]>("gongdan.search_tickets", params)).data[0];
}

export async function reading(client: sdk.Client) {
  return {
    username: (await client.me()).user.username,
    tools: (await client.capabilities()).map((tool) => tool.key),
    whole: (await client.tools.call("gongdan.search_tickets", { limit: 500 })).data,
    paged: await all(client.tools.rows("gongdan.search_tickets", { limit: 3 })),
  };
}

export async function refusals(client: sdk.Client, url: string, closedUrl: string) {
  const errors = [
    await failure(client.tools.call("xiaoshou.search_customers")),
    await failure(client.tools.call("gongdan.search_tickets", { limit: 0 })),
    await failure(client.copilot.get("../../me")),
    await failure(new sdk.Client(url, "wrong").me()),
    await failure(new sdk.Client(closedUrl, "token").tools.call("kb.search")),
  ];
  return errors.map((error) => [error.name, error.code, Boolean(error.idempotencyKey)]);
}

export async function keys(client: sdk.Client) {
  const params = { ticket_id: (await openTicket(client)).id, content: "已重启。" };
  const once = { idempotencyKey: crypto.randomUUID() };
  const ids = [];
  for (const options of [{}, {}, once, once]) {
    ids.push((await client.tools.call<sdk.Row>("gongdan.add_message", params, options)).data.id);
  }
  return ids;
}

export async function confirming(client: sdk.Client) {
  const params = { ticket_id: (await openTicket(client)).id, status: "PENDING_CLOSE" };
  const held = await failure(client.tools.call("gongdan.update_status", params));
  if (!(held instanceof sdk.ConfirmationRequired)) throw held;
  return [
    (await client.copilot.get(held.runId)).approval_url === held.approvalUrl,
    (await failure(client.copilot.execute(held.runId))).name,
    (await client.copilot.execute(held.runId, { confirmed: true })).state,
    (await failure(client.copilot.cancel(held.runId))).name,
  ];
}

export async function runs(client: sdk.Client) {
  const q = crypto.randomUUID();
  const made = [];
  while (made.length < 21) {
    made.push((await client.copilot.create([{ tool: "gongdan.search_tickets", params: { q } }])).id);
  }
  await client.copilot.cancel(made[0]);
  const context = { ticket_id: (await openTicket(client)).id };
  return {
    made,
    listed: (await all(client.copilot.list({ q }))).map((run) => run.id),
    history: (await all(client.copilot.history({ q }))).map((run) => run.id),
    planned: (await client.copilot.create("show this ticket", { context })).actions[0].tool,
  };
}
