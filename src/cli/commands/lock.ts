import type { Command } from 'commander';

export function addLock(_program: Command): void {}
