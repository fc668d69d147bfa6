import type { Backend } from "../../backends/contract.ts";
import { UserError } from "../../model/errors.ts";
import type { Site } from "./site.ts";

export async function cursorBackend(_site: Site): Promise<Backend> {
  throw new UserError("The cursor backend is not available.", "Use --backend local.");
}
