// Joins its input and output to a socket. Git in a clone runs it to reach the engine; see scripts/git/partial.ts.
// Plain JavaScript, since the loader of TypeScript is slow to start.
import { connect } from "node:net";

const socket = connect({ path: process.argv[2] ?? "", allowHalfOpen: true });
socket.on("error", (error) => {
  console.error(`The run's engine cannot be reached for this repository's history: ${error.message}`);
  process.exit(1);
});
socket.on("end", () => process.stdin.destroy());
process.stdin.pipe(socket).pipe(process.stdout);
