// A command agent that does nothing itself: it tells the test about its turn, and says what the test replies.
import { existsSync, readlinkSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";

const pidSpace = existsSync("/proc/self/ns/pid") ? readlinkSync("/proc/self/ns/pid") : null;
const turn = { prompt: await text(process.stdin), env: process.env, cwd: process.cwd(), pid: process.pid, pidSpace };
const socket = connect(Number(process.argv[2]), "127.0.0.1");
socket.write(`${JSON.stringify(turn)}\n`);
const { stdout = "", stderr = "", code = 0 } = JSON.parse(await text(socket));
process.stdout.write(stdout);
process.stderr.write(stderr);
process.exitCode = code;
