// The contract between ArgoCD and nyl: the plugin's manifest, its parameters and the build environment.

import { basename, dirname, posix } from 'node:path';
import type { Capabilities } from '../model/chart.js';
import { NylError } from '../model/errors.js';
import { isObject, type JsonObject, objectsAt } from '../model/json.js';
import { suggestion } from '../model/suggest.js';
import { checkoutOf } from '../system/files.js';

export const PLUGIN_NAME = 'nyl';

/** ArgoCD puts this before the name of every variable that an Application sets. */
const ENV_PREFIX = 'ARGOCD_ENV_';

export const pluginVariable = (name: string) => (name.startsWith(ENV_PREFIX) ? name : ENV_PREFIX + name);

const PARAMETERS = {
  application: { title: 'The nyl application to render' },
  environment: { title: 'The environment of the deployment' },
  'values-files': { title: 'Values files in the source folder, as for --values', collectionType: 'array' },
  set: { title: 'key=value, as for --set', collectionType: 'array' },
  'set-string': { title: 'key=value, as for --set-string', collectionType: 'array' },
};

/** By the names of `PARAMETERS`. */
export interface Parameters {
  application?: string;
  environment?: string;
  'values-files'?: readonly string[];
  set?: readonly string[];
  'set-string'?: readonly string[];
}

/** What ArgoCD tells the plugin about one render. */
export interface Build {
  parameters: Parameters;
  /** The name of the ArgoCD Application. */
  name?: string;
  /** The same, told apart from its namesakes in other namespaces. */
  fullName?: string;
  namespace?: string;
  capabilities: Partial<Capabilities>;
  /** The root of the repository. */
  root: string;
}

export function pluginManifest(): JsonObject {
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ConfigManagementPlugin',
    metadata: { name: PLUGIN_NAME },
    spec: {
      discover: { fileName: './nyl-deployment.y*ml' },
      generate: { command: ['nyl', 'argocd', 'generate'] },
      provideGitCreds: true,
      parameters: { static: Object.entries(PARAMETERS).map(([name, fields]) => ({ name, ...fields })) },
    },
  };
}

/** As an Application's `spec.source.plugin.parameters`. */
export function writeParameters(parameters: Parameters): JsonObject[] {
  return Object.entries(parameters)
    .filter(([, value]) => value?.length)
    .map(([name, value]) => ({ name, [typeof value === 'string' ? 'string' : 'array']: value }));
}

function readParameter({ name, string, array, map }: JsonObject): [string, string | string[]] {
  const known = Object.entries(PARAMETERS).find(([key]) => key === name);
  if (!known) {
    const hint = suggestion(String(name), Object.keys(PARAMETERS));
    throw new NylError(`the nyl plugin has no parameter "${name}"`, { hint });
  }
  const [key, announcement] = known;
  if ('collectionType' in announcement) {
    const pairs = Object.entries(isObject(map) ? map : {}).map(([field, value]) => `${field}=${value}`);
    return [key, [string ?? [], array ?? [], pairs].flat().map(String)];
  }
  if (typeof string === 'string') return [key, string];
  throw new NylError(`the parameter "${name}" must be a string`, { hint: `write {name: ${name}, string: VALUE}` });
}

function readParameters(json: string): Parameters {
  try {
    return Object.fromEntries(objectsAt(JSON.parse(json)).map(readParameter));
  } catch (error) {
    if (error instanceof NylError) throw error;
    throw new NylError('ARGOCD_APP_PARAMETERS is not JSON', { hint: 'ArgoCD sets it; see docs/argocd.md' });
  }
}

/** The plugin gets no `.git`. It starts in the source path, of which ArgoCD may have sent only the last part. */
function repositoryRoot(dir: string, sourcePath: string | undefined): string {
  // Only a run by hand has none.
  if (sourcePath === undefined) return checkoutOf(dir) ?? dir;
  let root = dir;
  for (const folder of posix.normalize(sourcePath).split('/').filter(Boolean).reverse()) {
    if (basename(root) !== folder) break;
    root = dirname(root);
  }
  return root;
}

/** ArgoCD takes a vendor's suffix, such as `-eks-abc`, off the version that it sends. */
export const asSentByArgocd = (kubeVersion: string) => kubeVersion.replace(/[-+].*/, '');

export function readBuild(env: NodeJS.ProcessEnv, dir: string): Build {
  const given = readParameters(env.ARGOCD_APP_PARAMETERS || '[]');
  return {
    parameters: {
      ...given,
      application: given.application || env[pluginVariable('NYL_APP')] || undefined,
      environment: given.environment || env[pluginVariable('NYL_ENV')] || undefined,
    },
    // An Application outside ArgoCD's own namespace is called `namespace_name`.
    name: env.ARGOCD_APP_NAME?.split('_').at(-1),
    fullName: env.ARGOCD_APP_NAME,
    namespace: env.ARGOCD_APP_NAMESPACE || undefined,
    capabilities: {
      kubeVersion: env.KUBE_VERSION?.replace(/^v/, '') || undefined,
      apiVersions: env.KUBE_API_VERSIONS ? env.KUBE_API_VERSIONS.split(',').sort() : undefined,
    },
    root: repositoryRoot(dir, env.ARGOCD_APP_SOURCE_PATH),
  };
}
