import assert from "node:assert/strict";
import test from "node:test";
import { words } from "../src/words.mjs";

await test("gives lower-case words", () => assert.deepEqual(words("Good Morning"), ["good", "morning"]));
await test("keeps an apostrophe", () => assert.deepEqual(words("don't stop"), ["don't", "stop"]));
