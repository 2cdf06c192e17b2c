import type { Command } from 'commander';

export function addExec(_program: Command): void {}
