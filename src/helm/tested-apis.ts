// Without a cluster, Helm affirms every built-in API version, even one that Kubernetes has removed.
import { stretchesOf } from './actions.js';

/** No cluster lists this, so a chart that tests for it is always told the cluster's own APIs. */
const ANY_API = '*';

const FIELD = '.APIVersions';
const TEST_OF_NEXT_TOKEN = /\.APIVersions\.Has\s+$/;
const PLAIN_STRING = /^"([^\\]*)"$/;

const BUILT_IN_GROUPS =
  'admissionregistration apiextensions authentication authorization certificates coordination discovery events ' +
  'flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling storage storagemigration';
const BUILT_IN_API = new RegExp(
  String.raw`^(?:apps|autoscaling|batch|extensions|policy|(?:${BUILT_IN_GROUPS.replaceAll(' ', '|')})\.k8s\.io)/v\w+$`,
);

/** The built-in API versions that template text tests for. Any other use of the list, as with a variable, gives `*`. */
export function testedApisIn(text: string): string[] {
  if (!text.includes(FIELD)) return [];
  return [...stretchesOf(text)].flatMap(({ code, token }) => {
    const api = TEST_OF_NEXT_TOKEN.test(code) ? PLAIN_STRING.exec(token)?.[1] : undefined;
    const rest = api === undefined ? code + token : code.replace(TEST_OF_NEXT_TOKEN, '');
    if (rest.includes(FIELD)) return ANY_API;
    return api && BUILT_IN_API.test(api) ? api : [];
  });
}
