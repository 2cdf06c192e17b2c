import type { Command } from 'commander';

export function addOutdated(_program: Command): void {}
