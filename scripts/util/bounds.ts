/** Stated limits on input. docs/limits.md lists them for users. */
export const BOUNDS = {
  planBytes: 10_000_000,
  planTasks: 10_000,
  /** An id is part of file names, which most file systems stop at 255 bytes. */
  taskIdChars: 200,
  handoffChars: 1_000_000,
  /** The share of one prompt that other tasks' handoffs may take. */
  promptHandoffChars: 100_000,
  contextBytes: 200_000,
  measurementOutputChars: 16_000_000,
  measurementRegexMs: 2000,
  transcriptChars: 10_000_000,
  evidenceChars: 4000,
} as const;
