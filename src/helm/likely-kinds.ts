/** Charts often choose among these with a condition, so no `kind:` need name them. */
const CHOSEN_KINDS =
  'Deployment StatefulSet DaemonSet Role ClusterRole RoleBinding ClusterRoleBinding Secret ConfigMap';

const KIND = /kind"?: *["']?([A-Z]\w*)/g;
const CUSTOM_KIND = /^apiVersion: ["']?([a-z\d-]+\.[a-z\d.-]+\/v\w+)["']?\r?\nkind: ["']?([A-Z]\w*)/gm;

/**
 * A guess at the kinds that these templates or values print, which decides only how often Helm runs and how fast.
 * One whose CRD may be missing is also given as `group/version/Kind`.
 */
export function likelyKindsIn(texts: readonly string[]): string[] {
  const named = texts.flatMap((text) => [
    ...Array.from(text.matchAll(KIND), ([, kind = '']) => kind),
    ...Array.from(text.matchAll(CUSTOM_KIND), ([, apiVersion, kind]) => `${apiVersion}/${kind}`),
  ]);
  return [...new Set([...CHOSEN_KINDS.split(' '), ...named])];
}
