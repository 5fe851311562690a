/** The gateway's answers. They are plain JSON values; times are ISO 8601 text. */

export type Row = Record<string, unknown>;
export type Params = Record<string, unknown>;
export type RunState =
  | "plan_ready"
  | "blocked"
  | "executing"
  | "completed"
  | "partial"
  | "failed"
  | "cancelled";

export interface Me {
  user: { id: string; username: string; display_name: string; email: string };
  roles: string[];
  casdoor_sub: string | null;
  department_id: string | null;
  region: string | null;
}

export interface Capability {
  key: string;
  category: string;
  display_name: string;
  description: string;
  input_schema: Record<string, unknown>;
  allowed: boolean;
}

export interface Meta {
  request_id: string;
  filtered_count: number | null;
  dropped_count: number | null;
  masked_fields: string[];
  next_cursor?: string | null;
  total?: number | null;
  incomplete?: string | null;
}

export interface Answer<Data = Row | Row[]> {
  data: Data;
  meta: Meta;
}

export interface Wish {
  tool: string;
  params?: Params;
}

export interface Action {
  tool: string;
  display_name: string;
  params: Params;
  record: string | null;
  requires_confirmation: boolean;
  state: "pending" | "running" | "completed" | "failed" | "unknown" | "skipped";
  result: Answer | null;
  withheld: string | null;
  error: { code: string; message: string; request_id: string; details: Row } | null;
}

export interface Run {
  id: string;
  state: RunState;
  reason: string | null;
  origin: "text" | "actions" | "call";
  request: string | null;
  requires_confirmation: boolean;
  approval_url: string;
  created_at: string;
  expires_at: string | null;
  finished_at: string | null;
  actions: Action[];
  possible: { tool: string; display_name: string; examples: string[] }[];
}
