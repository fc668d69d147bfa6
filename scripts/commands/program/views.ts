import type { Command } from "commander";

export function defineViewCommands(_program: Command): void {}
