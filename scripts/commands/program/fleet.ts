import type { Command } from "commander";

export function defineFleetCommands(_program: Command): void {}
