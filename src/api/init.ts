import { resolve } from 'node:path';

export interface InitOptions {
  /** The folder to write into. It is made if need be. */
  path?: string;
  /** Scaffold a package, not a deployment. */
  package?: boolean;
}

/** Writes a deployment or a package that renders at once, and returns its files. If one exists, none is written. */
export async function init({ path = '.', package: isPackage = false }: InitOptions = {}): Promise<string[]> {
  const { writeScaffold } = await import('../config/scaffold.js');
  return writeScaffold(resolve(path), isPackage);
}
