import type { Command } from 'commander';

export function addImages(_program: Command): void {}
