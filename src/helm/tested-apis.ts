// Without a cluster, Helm affirms every built-in API version, even one that Kubernetes has removed.

/** No cluster lists this, so a chart that tests for it is always told the cluster's own APIs. */
const ANY_API = '*';

const PLAIN_TEST = /\.APIVersions\.Has\s+"([^"\\]*)"/g;
/** The list itself, or all of `.Capabilities`, which holds it. */
const OTHER_USE = /\bAPIVersions\b|\bCapabilities\b(?!\.)/;

const BUILT_IN_GROUPS =
  'admissionregistration apiextensions authentication authorization certificates coordination discovery events ' +
  'flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling storage storagemigration';
const BUILT_IN_API = new RegExp(
  String.raw`^(?:apps|autoscaling|batch|extensions|policy|(?:${BUILT_IN_GROUPS.replaceAll(' ', '|')})\.k8s\.io)/v\w+$`,
);

export const mayTestApis = (text: string) => text.includes('Capabilities') || text.includes('APIVersions');

/** The built-in API versions that template code tests for. Any other use of the list, as with a variable, gives `*`. */
export function testedApisIn(code: string): string[] {
  if (OTHER_USE.test(code.replace(PLAIN_TEST, '.'))) return [ANY_API];
  return Array.from(code.matchAll(PLAIN_TEST), ([, api = '']) => api).filter((api) => BUILT_IN_API.test(api));
}
