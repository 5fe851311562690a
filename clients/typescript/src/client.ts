import { InvalidParams } from "./errors.js";
import type { Answer, Capability, Me, Params, Row, Run, RunState, Wish } from "./shapes.js";
import { Transport } from "./transport.js";

type Keyed = { idempotencyKey?: string };
type Search = { q?: string; state?: RunState };
type RunPage = { next: string | null; results: Run[] };

/** Acts as the token's owner. */
export class Client {
  readonly tools: Tools;
  readonly copilot: Copilot;
  readonly #transport: Transport;

  constructor(url: string, token: string, { timeoutMs = 300_000 } = {}) {
    this.#transport = new Transport(url, token, timeoutMs);
    this.tools = new Tools(this.#transport);
    this.copilot = new Copilot(this.#transport);
  }

  me(): Promise<Me> {
    return this.#transport.send("GET", "me");
  }

  /** The tools that you can call. */
  async capabilities(): Promise<Capability[]> {
    return (await this.#transport.send<{ tools: Capability[] }>("GET", "capabilities")).tools;
  }
}

class Tools {
  constructor(private readonly transport: Transport) {}

  call<Data = Row | Row[]>(
    tool: string,
    params: Params = {},
    { idempotencyKey }: Keyed = {},
  ): Promise<Answer<Data>> {
    idempotencyKey ||= crypto.randomUUID();
    return this.transport.send("POST", "tools/call", { body: { tool, params }, idempotencyKey });
  }

  /** Each answer of a list, to its end. A page may be empty while more follow. */
  async *pages<Data = Row[]>(tool: string, params: Params = {}): AsyncGenerator<Answer<Data>> {
    while (true) {
      const answer = await this.call<Data>(tool, params);
      const cursor = answer.meta.next_cursor;
      yield answer;
      if (!cursor) return;
      params = { ...params, cursor };
    }
  }

  /** Each row of a list, fetched a page at a time. */
  async *rows<Item = Row>(tool: string, params: Params = {}): AsyncGenerator<Item> {
    for await (const { data } of this.pages<Item | Item[]>(tool, params)) {
      yield* Array.isArray(data) ? data : [data];
    }
  }
}

class Copilot {
  constructor(private readonly transport: Transport) {}

  /** Plan a sentence or a list of actions. Nothing runs until `execute`. */
  create(
    request: string | Wish[],
    { context, idempotencyKey }: Keyed & { context?: Params } = {},
  ): Promise<Run> {
    const body = { [typeof request === "string" ? "request" : "actions"]: request, context };
    idempotencyKey ||= crypto.randomUUID();
    return this.transport.send("POST", "copilot/runs", { body, idempotencyKey });
  }

  async get(runId: string): Promise<Run> {
    return this.transport.send("GET", pathOf(runId));
  }

  /** Pass `confirmed` only once a person has seen the plan and approved it. */
  async execute(runId: string, { confirmed = false } = {}): Promise<Run> {
    return this.transport.send("POST", `${pathOf(runId)}/execute`, { body: { confirmed } });
  }

  async cancel(runId: string): Promise<Run> {
    return this.transport.send("POST", `${pathOf(runId)}/cancel`, { body: {} });
  }

  /** Your runs, newest first, without their results. */
  list(search: Search = {}): AsyncGenerator<Run> {
    return this.each("copilot/runs", search);
  }

  /** Like `list`, but only the runs that are over. */
  history(search: Search = {}): AsyncGenerator<Run> {
    return this.each("copilot/history", search);
  }

  private async *each(path: string, query: Record<string, string>): AsyncGenerator<Run> {
    while (true) {
      const page = await this.transport.send<RunPage>("GET", path, { query });
      yield* page.results;
      if (!page.next) return;
      // Behind a proxy, the link's own host may not be the one that this client can reach.
      query = Object.fromEntries(new URL(page.next).searchParams);
    }
  }
}

function pathOf(runId: string): string {
  if (!/^[0-9a-f-]{36}$/i.test(runId)) {
    throw new InvalidParams("A run's id is a UUID.", { code: "invalid_params" });
  }
  return `copilot/runs/${runId}`;
}
