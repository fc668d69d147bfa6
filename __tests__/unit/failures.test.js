import { describe, expect, test } from "@jest/globals";
import { classifyFailure, failureInLog, failureInReply } from "../../scripts/model/failure.ts";
import { withResetTime } from "../../scripts/model/reset-time.ts";

test.each([
  ["You've hit your session limit · resets 3pm (UTC)", "quota"],
  ["You’ve hit your usage limit. Try again at 3:05 PM.", "quota"],
  ["Weekly limit reached · resets 10am (Asia/Seoul)", "quota"],
  ["You're out of extra usage · resets 4am", "quota"],
  ["429 You exceeded your current quota", "quota"],
  ["You have exhausted your daily quota on this model.", "quota"],
  ["Quota exceeded for metric: requests per minute", "rate-limit"],
  ["You have exhausted your capacity on this model. Your quota will reset after 3s.", "rate-limit"],
  ["API Error: Server is temporarily limiting requests (not your usage limit)", "rate-limit"],
  ["You've hit your rate limit", "rate-limit"],
  ["API Error: 429 Too Many Requests", "rate-limit"],
  ["Rate limit reached on tokens per day. Please try again in 3h7m12s.", "quota"],
  ["429, will retry in 2s\nYou've hit your session limit · resets 3pm (UTC)", "quota"],
  ["API Error: 529 Overloaded", "overload"],
  ["We're currently experiencing high demand", "overload"],
  ["API Error: 500 Something broke", "network"],
  ["connect ECONNRESET", "network"],
  ["Invalid API key", "auth"],
  ["API Error: 401 OAuth token has expired", "auth"],
  ["The model `gpt-0` does not exist", "model"],
  ["models/gemini-0 is not found for API version v1beta", "model"],
  ["error returned from database: (code: 5) database is locked", "busy"],
  ["failed to initialize sqlite state runtime under /home/me/.codex", "busy"],
  ["exit code 137: ", "oom"],
  ["TypeError at line 429", "crash"],
  ["npm error 403 Forbidden", "crash"],
  ["write failed: Disk quota exceeded", "crash"],
  ["You've hit your context limit", "crash"],
])("the error %j is %s", (detail, expected) => expect(classifyFailure(detail).class).toBe(expected));

test("a vendor's name for an error counts, but Claude's rate_limit may be a spent quota", () => {
  expect(classifyFailure("No", { kind: "rate_limit" }).class).toBe("rate-limit");
  expect(classifyFailure("You've hit your weekly limit", { kind: "rate_limit", status: 429 }).class).toBe("quota");
  expect(classifyFailure("Rate limit reached. Please try again in 1.5s.").retryAfterMs).toBe(1500);
  expect(classifyFailure("Rate limit reached. Please try again in 90s.").retryAfterMs).toBe(90_000);
});

describe("a whole reply", () => {
  test.each([
    ['API Error: 429 {"type":"error","error":{"type":"rate_limit_error"}}\n', "rate-limit"],
    ["\u001b[31mAPI Error: 400 Prompt is too long\u001b[0m", "crash"],
    ["You've hit your session limit · resets 3pm (UTC)\n/login to switch to another account.", "quota"],
    ["\n\nUpgrade your plan to continue", "quota"],
    ["\n\nAdd a payment method to continue", "quota"],
    ["\n\nPlease sign in to continue", "auth"],
    ["Not logged in · Please run /login", "auth"],
    ["Error: RetriableError", "network"],
    ["I will read the tests first.\n\nError: RetriableError: [unavailable] PING timed out", "network"],
    ["\n\nError: RetriableError: [resource_exhausted] Error", "rate-limit"],
    ["\n\nError: RetriableError: [unauthenticated] No", "auth"],
    ["\n\nError: NonRetriableError: Conversation too long", "crash"],
    ["Selected model is at capacity. Please try a different model.\n\n", "overload"],
    ["request timed out\n\n", "network"],
  ])("%j failed by %s", (reply, expected) => expect(failureInReply(reply)?.class).toBe(expected));

  test.each([
    "",
    "planned the rate limit work",
    "Rate limit handling is planned as two tasks.",
    "Request timed out errors are now retried.",
    'The banner now says "Upgrade your plan to continue".',
    "The client used to die with:\n\nAPI Error: 429 Too Many Requests",
    "Not logged in. That is what `gh` says here.\n\n## Reply\nI left the release task out.",
    "API Error: 429 is now retried.\n\n## Status\nsuccess\n",
    "**Status:** success\n\nThe page now ends with:\n\nPlease sign in to continue",
    'API Error: 429 needs two tasks.\n```json\n{"tasks": []}\n```',
  ])("%j is an answer", (reply) => expect(failureInReply(reply)).toBeNull());
});

describe("the log of an agent that died", () => {
  const limit = "You've hit your weekly limit · resets Mar 30, 9am";
  const classOf = (log) => failureInLog("exit code 1", log).class;

  test.each([
    [`ERROR: ${limit}`, "quota"],
    [`Tests: 1 failed, 3 passed\n${limit}`, "quota"],
    [`openai.RateLimitError: Error code: 429 - {"error": {"message": "You exceeded your current quota"}}`, "quota"],
    ['{\n  "error": {\n    "message": "You exceeded your current quota"\n  }\n}', "quota"],
    ["Error: Invalid API key\n    at call (/opt/agent/model.js:3:9)\n\nNode.js v20.19.0", "auth"],
    ["The model `gpt-0` does not exist", "model"],
  ])("%j gives the cause %s", (log, expected) => expect(classOf(log)).toBe(expected));

  test.each([
    `Expected: "${limit}"\nReceived: undefined`,
    `AssertionError: '${limit}' was not shown`,
    `Error: ${limit}\n    at parse (limits.js:3:9)\nTests: 1 failed, 3 passed`,
    `not ok 3 - reads ${limit}`,
    `> 12 |   throw new Error("${limit}");`,
    `src/limits.ts:12:const LIMIT = '${limit}';`,
    `+  // ${limit}`,
    `The banner now says "${limit}".\nSegmentation fault`,
    "FAILED tests/test_login.py::test_key - Invalid API key",
    `${limit}${"\nlater work".repeat(9)}`,
  ])("%j only quotes one", (log) => expect(classOf(log)).toBe("crash"));
});

describe("the time of a reset", () => {
  const now = Date.parse("2026-03-07T18:20:00Z");
  const resetOf = (detail, zone = "Europe/Berlin") => withResetTime({ class: "quota", detail }, now, zone).resetsAt;

  test.each([
    ["resets 9pm (UTC)", "2026-03-07T21:00"],
    ["resets 3pm (UTC)", "2026-03-08T15:00"],
    ["resets 12am (UTC)", "2026-03-08T00:00"],
    ["resets 12:30pm (Pacific/Auckland)", "2026-03-07T23:30"],
    // The clocks there go forward that night.
    ["resets 9am (America/New_York)", "2026-03-08T13:00"],
    ["resets Mar 11, 11am (Europe/Berlin)", "2026-03-11T10:00"],
    ["resets Jan 2 at 10am (UTC)", "2027-01-02T10:00"],
    ["resets Mon 12:00am (UTC)", "2026-03-09T00:00"],
    ["Your limit will reset at 22:15.", "2026-03-07T21:15"],
    ["or try again at 8:05 PM.", "2026-03-07T19:05"],
    ["Try again at Apr 3rd, 2026 1:00 AM.", "2026-04-02T23:00"],
    ["Try again in 2 days 3 hours 5 minutes.", "2026-03-09T21:25"],
    ["Your quota will reset after 1h2m0s.", "2026-03-07T19:22"],
    ["You will regain access on 2026-04-01 at 00:00 UTC.", "2026-04-01T00:00"],
    ["Your limit will reset at 2026-03-08T04:00:00+02:00", "2026-03-08T02:00"],
    ["will retry in 2s\nLimit reached · resets 9pm (UTC)", "2026-03-07T21:00"],
    // A reset that is a little late is not one of tomorrow.
    ["resets 6:19pm (UTC)", "2026-03-07T18:19"],
  ])("%j is %s", (text, expected) => expect(resetOf(`Limit reached · ${text}`)).toBe(`${expected}:00.000Z`));

  test.each([
    "Try again later.",
    "resets 3pm (Mars/Olympus)",
    "resets 99:99",
    "resets 3 things",
    "resets at 2026-03-01T04:00:00Z",
    "try again in 9999999999 days",
  ])("%j names none", (text) => expect(resetOf(text)).toBeUndefined());
});
