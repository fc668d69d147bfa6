// Stands where an agent's program would: it says how it was started, then joins its stdio to the test's socket.
import { connect } from "node:net";

const [port, ...args] = process.argv.slice(2);
const socket = connect(Number(port), "127.0.0.1");
socket.write(`${JSON.stringify({ args, env: process.env, cwd: process.cwd(), pid: process.pid })}\n`);
socket.once("data", () => process.stdin.pipe(socket).pipe(process.stdout));
socket.on("close", () => process.stdin.destroy());
