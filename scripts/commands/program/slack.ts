import type { Command } from "commander";

export function defineSlackCommands(_program: Command): void {}
