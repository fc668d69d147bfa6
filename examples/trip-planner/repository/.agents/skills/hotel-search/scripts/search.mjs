// Made-up hotels. A real skill would ask a booking service here.
import { parseArgs } from "node:util";

const HOTELS = [
  { name: "Riverside", city: "Lisbon", eurosANight: 130 },
  { name: "Old Town", city: "Lisbon", eurosANight: 90 },
  { name: "Seven Hills", city: "Rome", eurosANight: 110 },
];

const { to, nights } = parseArgs({ options: { to: { type: "string" }, nights: { type: "string" } } }).values;
const offers = HOTELS.filter(({ city }) => city === to).sort((a, b) => a.eurosANight - b.eurosANight);
for (const { name, eurosANight } of offers) console.log(`Hotel ${name}, ${nights} nights: ${eurosANight * nights} EUR`);
