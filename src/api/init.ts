import { lstatSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { findYamlFile } from '../config/entry-point.js';
import { displayPath, NylError } from '../model/errors.js';
import { toDnsLabel } from '../model/names.js';
import { pathKind, writeAtomically } from '../system/files.js';

export interface InitOptions {
  /** The folder to write into. It is made if need be. */
  path?: string;
  /** Scaffold a package, not a deployment. */
  package?: boolean;
}

/** Writes a deployment or a package that renders at once, and returns its files. If one exists, none is written. */
export async function init({ path = '.', package: isPackage = false }: InitOptions = {}): Promise<string[]> {
  const { deploymentScaffold, packageScaffold } = await import('../config/scaffold.js');
  const dir = resolve(path);
  const scaffold = (isPackage ? packageScaffold : deploymentScaffold)(toDnsLabel(basename(dir), 'main'));
  const files = new Map(Object.entries(scaffold).map(([file, text]) => [join(dir, file), text]));
  const inTheWay =
    (pathKind(dir) === 'file' ? dir : undefined) ??
    findYamlFile(dir, 'nyl-deployment') ??
    findYamlFile(dir, 'nyl-package') ??
    [...files.keys()].find((file) => lstatSync(file, { throwIfNoEntry: false }));
  if (inTheWay) {
    throw new NylError(`${displayPath(inTheWay)} already exists, so nothing was written`, {
      hint: 'name a new folder: nyl init DIR',
    });
  }
  for (const [file, text] of files) writeAtomically(file, text);
  return [...files.keys()];
}
