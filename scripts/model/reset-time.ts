// When a spent quota renews. Agents say it only in words, each in its own.
import type { Failure } from "./schemas/turn.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const UNITS: Record<string, number> = { d: DAY, h: HOUR, m: MINUTE, s: 1000, ms: 1 };
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const WEEKDAYS = "sun mon tue wed thu fri sat".split(" ");

const CUE = String.raw`\b(?:resets?|try again|retry|regain access)`;
const AMOUNT = String.raw`(\d{1,9}(?:\.\d+)?) ?(ms|d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])`;
const WAIT = new RegExp(String.raw`${CUE} (?:in|after) ((?:${AMOUNT},? ?(?:and )?)+)`, "i");
const STAMP = new RegExp(
  String.raw`${CUE} (?:at |on )?(?<date>\d{4}-\d\d-\d\d)(?:T| at | )(?<time>\d\d:\d\d(?::\d\d)?)(?:\.\d+)? ?(?<offset>Z|UTC|[+-]\d\d:\d\d)`,
  "i",
);
const WALL_TIME = new RegExp(
  [
    String.raw`${CUE} (?:at |on )?(?:(?<weekday>${WEEKDAYS.join("|")})[a-z]*,? )?`,
    String.raw`(?:(?<month>${MONTHS.join("|")})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?)?(?:at )?`,
    String.raw`(?<hour>[01]?\d|2[0-3])(?=:[0-5]\d|\s?[ap]m)(?::(?<minute>\d\d))?(?:\s?(?<half>[ap])m)?`,
    String.raw`(?: \((?<zone>[\w/+-]+)\))?`,
  ].join(""),
  "i",
);

/** An agent's log may tell of its own retries before the error that ended it. */
const lastTimeIn = (text: string): string =>
  text.split("\n").findLast((line) => [WAIT, STAMP, WALL_TIME].some((form) => form.test(line))) ?? "";

/** The milliseconds of "try again in 2 hours 5 minutes" or "will reset after 1h2m3s". */
export function waitIn(text: string): number | null {
  const amounts = WAIT.exec(lastTimeIn(text))?.[1]?.matchAll(new RegExp(AMOUNT, "gi"));
  if (!amounts) return null;
  return [...amounts].reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNITS[unit.toLowerCase()] ?? 0), 0);
}

/** Adds `resetsAt` to a spent quota that tells it. A time with no zone is in `ownZone`, by default this machine's. */
export function withResetTime(failure: Failure, now: number, ownZone?: string): Failure {
  if (failure.class !== "quota" || failure.resetsAt) return failure;
  const detail = lastTimeIn(failure.detail);
  const waitMs = failure.retryAfterMs ?? waitIn(detail);
  const at = waitMs === null ? (stampIn(detail) ?? wallTimeIn(detail, now, ownZone)) : now + waitMs;
  const isCredible = at !== null && at > now - HOUR && at < now + 366 * DAY;
  return isCredible ? { ...failure, resetsAt: new Date(at).toISOString() } : failure;
}

function stampIn(text: string): number | null {
  const { date, time, offset = "" } = STAMP.exec(text)?.groups ?? {};
  return Date.parse(`${date}T${time}${offset.replace(/utc|z/i, "Z")}`) || null;
}

/** The next moment at which a clock and a calendar in that zone show what the text says. */
function wallTimeIn(text: string, now: number, ownZone: string | undefined): number | null {
  const said = WALL_TIME.exec(text)?.groups;
  const offsetAt = said && offsetsIn(said.zone ?? ownZone);
  if (!offsetAt) return null;
  const hour = said.half ? (Number(said.hour) % 12) + (/p/i.test(said.half) ? 12 : 0) : Number(said.hour);
  const today = Math.floor((now + offsetAt(now)) / DAY);
  for (let day = today - 1; day <= today + 366; day++) {
    const wall = new Date(day * DAY + hour * HOUR + Number(said.minute ?? 0) * MINUTE);
    const fits = said.month
      ? MONTHS[wall.getUTCMonth()] === said.month.toLowerCase() && wall.getUTCDate() === Number(said.day)
      : !said.weekday || WEEKDAYS[wall.getUTCDay()] === said.weekday.toLowerCase();
    if (!fits) continue;
    const at = wall.getTime() - offsetAt(wall.getTime() - offsetAt(wall.getTime()));
    // A time that has only just passed means a reset that is late, and not tomorrow's.
    if (at > now - HOUR) return at;
  }
  return null;
}

/** How far the zone is ahead of UTC at any moment. Null if there is no such zone. */
function offsetsIn(timeZone: string | undefined): ((at: number) => number) | null {
  try {
    const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
    return (at) => {
      const [, sign = "+", hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(at)) ?? [];
      return (sign === "+" ? 1 : -1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
    };
  } catch {
    return null;
  }
}

/** In this machine's zone, such as "Sat, Mar 7, 22:00 GMT+1". */
export const localTime = (at: string): string =>
  new Date(at).toLocaleString("en-US", {
    weekday: "short",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
    timeZoneName: "short",
  });
