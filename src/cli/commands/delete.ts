import type { Command } from 'commander';

export function addDelete(_program: Command): void {}
