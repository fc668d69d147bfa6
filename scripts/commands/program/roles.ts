import type { Command } from "commander";

export function defineRoleCommands(_program: Command): void {}
