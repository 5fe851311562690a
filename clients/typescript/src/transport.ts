/** Sends one request, once. It follows no redirect, so the token goes to one address only. */

import * as errors from "./errors.js";

const ERROR_OF_CODE: Record<string, typeof errors.GatewayError> = {
  invalid_params: errors.InvalidParams,
  too_large: errors.InvalidParams,
  unauthenticated: errors.Unauthenticated,
  forbidden: errors.Forbidden,
  tool_denied: errors.Forbidden,
  argument_denied: errors.Forbidden,
  not_found: errors.NotFound,
  conflict: errors.Conflict,
  confirmation_required: errors.ConfirmationRequired,
  rate_limited: errors.RateLimited,
  upstream_rejected: errors.UpstreamRejected,
  upstream_error: errors.UpstreamError,
  upstream_timeout: errors.UpstreamError,
  unavailable: errors.Unavailable,
  outcome_unknown: errors.OutcomeUnknown,
};

interface Sent {
  body?: unknown;
  query?: Record<string, string | undefined>;
  idempotencyKey?: string;
}

export class Transport {
  readonly #url: string;
  readonly #token: string;
  readonly #timeoutMs: number;

  constructor(url: string, token: string, timeoutMs: number) {
    this.#url = url.replace(/\/+$/, "");
    this.#token = token.trim();
    this.#timeoutMs = timeoutMs;
  }

  async send<T>(method: string, path: string, sent: Sent = {}): Promise<T> {
    const { body, query = {}, idempotencyKey } = sent;
    const url = new URL(`${this.#url}/api/${path}`);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, value);
    }
    const request: RequestInit = {
      method,
      headers: {
        Accept: "application/json",
        Authorization: `Bearer ${this.#token}`,
        "Content-Type": "application/json",
        ...(idempotencyKey && { "Idempotency-Key": idempotencyKey }),
      },
      body: JSON.stringify(body),
      redirect: "manual",
      signal: AbortSignal.timeout(this.#timeoutMs),
    };
    const response = await fetch(url, request).catch((cause) => {
      throw new errors.NoAnswer(`The request failed: ${cause}`, { idempotencyKey, cause });
    });
    const { status } = response;
    const answer = await response.json().catch(() => undefined);
    if (response.ok && answer) return answer;
    if (!answer?.error?.code) {
      const message = `${this.#url} answered HTTP ${status}, but not as the gateway does.`;
      throw new errors.NoAnswer(message, { status, idempotencyKey });
    }
    const { code, message, request_id: requestId, details } = answer.error;
    const kind = ERROR_OF_CODE[code] ?? errors.GatewayError;
    throw new kind(message, { code, status, requestId, details, idempotencyKey });
  }
}
