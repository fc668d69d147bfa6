import type { Command } from "commander";

export function defineControlCommands(_program: Command): void {}
