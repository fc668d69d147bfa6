// Made-up fares. A real skill would ask a booking service here.
import { parseArgs } from "node:util";

const FLIGHTS = [
  { number: "XA 101", from: "Berlin", to: "Lisbon", euros: 240 },
  { number: "XB 202", from: "Berlin", to: "Lisbon", euros: 180 },
  { number: "XA 303", from: "Berlin", to: "Rome", euros: 150 },
];

const { values } = parseArgs({ options: { from: { type: "string" }, to: { type: "string" } } });
const offers = FLIGHTS.filter(({ from, to }) => from === values.from && to === values.to);
for (const { number, from, to, euros } of offers.sort((a, b) => a.euros - b.euros))
  console.log(`Flight ${number}, ${from} to ${to} and back: ${euros} EUR`);
