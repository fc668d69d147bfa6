// Lets this process import the TypeScript source: `node --import ./bin/register.js file.ts`.
import module from "node:module";

process.setSourceMapsEnabled(true);

if ("registerHooks" in module && typeof module.registerHooks === "function") {
  const { load } = await import("./strip-types.js");
  module.registerHooks({ load });
} else {
  module.register("./strip-types.js", import.meta.url);
}
