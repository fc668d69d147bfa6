export const EXIT = { ok: 0, failed: 1, badInput: 2, paused: 3, checkpoint: 100, interrupted: 130 } as const;

/** A fault that the user can mend. Anything else that is thrown is a bug. */
export class UserError extends Error {
  readonly exitCode: number;

  /** `cause` names the place and what is wrong; `next` says what to do about it. */
  constructor(cause: string, next: string, exitCode: number = EXIT.badInput) {
    super(`${cause}\n${next}`);
    this.exitCode = exitCode;
  }
}

export class GitError extends Error {}

/** For the `catch` of a command that cannot do without the remote. */
export function throwRemoteUnread(error: unknown): never {
  throw error instanceof GitError
    ? new UserError(error.message, "Check that `git fetch` works here, without a prompt.")
    : error;
}

export function errorCode(error: unknown): unknown {
  return typeof error === "object" && error !== null && "code" in error ? error.code : undefined;
}

export function errorMessage(error: unknown): string {
  return typeof error === "object" && error !== null && "message" in error ? String(error.message) : String(error);
}

export function isDiskFull(error: unknown): boolean {
  return /ENOSPC|EDQUOT|EFBIG|No space left on device|Out of diskspace|Disk quota exceeded/.test(errorMessage(error));
}

/** For values that an invariant guarantees. */
export function must<T>(value: T | null | undefined, what: string): T {
  if (value === null || value === undefined) throw new Error(`internal error: missing ${what}`);
  return value;
}
