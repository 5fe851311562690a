/** One class for each kind of refusal or failure. `code` tells the finer kinds apart. */

export interface ErrorFacts {
  code?: string;
  status?: number;
  requestId?: string;
  details?: Record<string, unknown>;
  idempotencyKey?: string;
  cause?: unknown;
}

export class GatewayError extends Error {
  readonly code: string;
  readonly status?: number;
  readonly requestId?: string;
  readonly details: Record<string, unknown>;
  /** The key that the request carried. Sent again under it, a write is not made twice. */
  readonly idempotencyKey?: string;

  constructor(message: string, facts: ErrorFacts = {}) {
    super(message, facts);
    this.name = new.target.name;
    this.code = facts.code ?? "no_answer";
    this.status = facts.status;
    this.requestId = facts.requestId;
    this.details = facts.details ?? {};
    this.idempotencyKey = facts.idempotencyKey;
  }
}

/** The arguments are wrong, or too large. */
export class InvalidParams extends GatewayError {}

/** The token is unknown, expired or revoked. */
export class Unauthenticated extends GatewayError {}

/** The tool, an argument or the token's scope is not allowed. */
export class Forbidden extends GatewayError {}

/** There is no such record or run among those that the caller can see. */
export class NotFound extends GatewayError {}

/** The run is in another state, or the idempotency key belongs to another request. */
export class Conflict extends GatewayError {}

/** Nothing was done: a person must approve the stored run first. */
export class ConfirmationRequired extends Conflict {
  get runId(): string {
    return String(this.details.run_id);
  }

  get approvalUrl(): string {
    return String(this.details.approval_url);
  }
}

export class RateLimited extends GatewayError {
  /** Seconds to wait. */
  get retryAfter(): number {
    return Number(this.details.retry_after);
  }
}

/** A business rule of the system behind the tool refused the call. */
export class UpstreamRejected extends GatewayError {}

/** The system behind the tool failed, or did not answer in time. */
export class UpstreamError extends GatewayError {}

/** The gateway cannot serve the call right now. */
export class Unavailable extends GatewayError {}

/** A write was sent upstream, and may have taken effect. */
export class OutcomeUnknown extends GatewayError {}

/** No answer of the gateway's came back. A write may have taken effect. */
export class NoAnswer extends GatewayError {}
