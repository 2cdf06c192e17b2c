import type { Command } from 'commander';

export function addBundle(_program: Command): void {}
