import type { Command } from 'commander';

export function addArgocd(_program: Command): void {}
