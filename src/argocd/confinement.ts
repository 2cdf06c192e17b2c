// The sidecar holds keys and other teams' repositories, and whoever may edit an Application chooses the values.
import type { Deployment, StoreSettings } from '../config/deployment.js';
import { displayPath, NylError } from '../model/errors.js';
import type { Place } from '../sources/places.js';
import { parsePackageReference } from '../sources/references.js';
import { packageAt, type Resolver } from '../sources/sources.js';
import { escapes } from '../system/files.js';
import { ENV_PREFIX } from './plugin.js';

export function checkInside(root: string, path: string): void {
  if (!escapes(root, path)) return;
  throw new NylError(`${displayPath(path)} is outside the repository`, {
    hint: "under ArgoCD, nyl reads only the files of the Application's own repository",
  });
}

/** The sidecar's own variables, its age key among them, stay out of reach. */
function confinedStore(root: string, store: StoreSettings): StoreSettings {
  if (store.type === 'Env') {
    const prefixed = (env: string) => (env.startsWith(ENV_PREFIX) ? env : ENV_PREFIX + env);
    return { ...store, keys: store.keys.map(({ env, key }) => ({ env: prefixed(env), key })) };
  }
  checkInside(root, store.path);
  return store;
}

export function confinedDeployment(root: string, deployment: Deployment): Deployment {
  const { valuesFiles, searchPath, templates, secretStores } = deployment;
  for (const path of [...valuesFiles, ...searchPath, ...templates.map(({ path }) => path)]) checkInside(root, path);
  const stores = [...secretStores].map(([name, store]) => [name, confinedStore(root, store)] as const);
  return { ...deployment, secretStores: new Map(stores) };
}

/** Holds references to the rules for a package from Git. Only the search path, which is confined, still works. */
export function confinedSources(root: string, sources: Resolver): Resolver {
  const inRepository = (from: Place) => ({ ...from, checkout: from.checkout ?? root });
  return {
    chart: (spec, from) => sources.chart(spec, inRepository(from)),
    async package(reference, from) {
      const isSearched = parsePackageReference(reference).type === 'name';
      const source = await sources.package(reference, isSearched ? from : inRepository(from));
      if (isSearched) checkInside(root, source.path);
      return source.place.checkout === root ? packageAt(source.path) : source;
    },
  };
}
