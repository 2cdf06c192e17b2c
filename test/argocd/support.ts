import { chmodSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { parseAllDocuments } from 'yaml';
import { pluginManifest } from '../../src/argocd/plugin.js';
import { launcher } from '../support/cli.js';
import { writeTree } from '../support/files.js';
import { object } from '../support/manifests.js';

export const REPO = 'https://git.example.com/platform.git';

export const documents = (text) => parseAllDocuments(text, { version: '1.1' }).map((document) => document.toJS());

/** Makes `dir` a repository whose remote has a token in it, as a CI checkout does. */
export async function asCheckout(dir) {
  await execa('git', ['init', '-q', '-b', 'main'], { cwd: dir });
  await execa('git', ['remote', 'add', 'origin', REPO.replace('//', '//ci:token@')], { cwd: dir });
  return dir;
}

/** Runs the plugin's command for an ArgoCD Application in the way of ArgoCD's plugin server. It never rejects. */
export async function runPlugin(repository, { metadata, spec: { source, destination } }, env = {}) {
  const bin = writeTree({ nyl: `#!/bin/sh\nexec '${process.execPath}' '${launcher}' "$@"\n` });
  chmodSync(join(bin, 'nyl'), 0o755);
  const [program, ...args] = pluginManifest().spec.generate.command;
  const result = await execa(program, args, {
    cwd: join(repository, source.path),
    reject: false,
    env: {
      PATH: bin + delimiter + process.env.PATH,
      ARGOCD_APP_NAME: metadata.name,
      ARGOCD_APP_NAMESPACE: destination.namespace,
      ARGOCD_APP_SOURCE_PATH: source.path,
      ARGOCD_APP_PARAMETERS: JSON.stringify(source.plugin.parameters ?? null),
      ...Object.fromEntries((source.plugin.env ?? []).map(({ name, value }) => [`ARGOCD_ENV_${name}`, value])),
      ...env,
    },
  });
  return { ...result, objects: documents(result.stdout) };
}

export const within = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));
export const named = (name) => ({ name: 'application', string: name });
export const annotated = (name, annotations) => `${name}\n  annotations: ${JSON.stringify(annotations)}`;
export const RANDOM_SECRET = object('v1', 'Secret', 'db', 'stringData: {user: app, password: {{ randAlphaNum 20 }}}');
