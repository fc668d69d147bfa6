// What an engine writes down of each family, for those who come after it. The file is named by the mark, and holds:
//
//   <engine's pid> <started> <deadline> <space>
//   <leader's pid> <started>
import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../util/errors.ts";
import type { Family } from "./family.ts";
import { isIdentity, type ProcessIdentity } from "./identity.ts";

export interface RecordedFamily extends Family {
  /** When it is to be stopped, if its engine has gone. */
  deadline: number;
}

/** Any other name could be found in an innocent process's environment. */
const IS_MARK = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export const engineLine = ({ pid, started, space }: ProcessIdentity, deadline: number): string =>
  `${pid} ${started} ${deadline} ${space}\n`;

export const leaderLine = ({ pid, started }: ProcessIdentity): string => `${pid} ${started}\n`;

/** A line that is torn or garbled counts as missing. Release 0.1.0 wrote no deadline and no space. */
export function parseRecord(mark: string, text: string): RecordedFamily {
  const [first = [], second = []] = text
    .split("\n")
    .slice(0, -1)
    .map((line) => line.split(" "));
  const identityIn = ([pid, started, , ...space]: string[]) => {
    const one = { pid: Number(pid), started, ...(space.length > 0 && { space: space.join(" ") }) };
    return isIdentity(one) ? one : null;
  };
  return { mark, engine: identityIn(first), leader: identityIn(second), deadline: Number(first[2]) || 0 };
}

export function readRecords(folder: string): RecordedFamily[] {
  const marks = unlessGone(() => readdirSync(folder), []).filter((name) => IS_MARK.test(name));
  const textOf = (path: string) => (lstatSync(path).isFile() ? readFileSync(path, "utf8") : "");
  return marks.map((mark) =>
    parseRecord(
      mark,
      unlessGone(() => textOf(join(folder, mark)), ""),
    ),
  );
}

function unlessGone<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch (error) {
    if (errorCode(error) === "ENOENT") return otherwise;
    throw error;
  }
}
