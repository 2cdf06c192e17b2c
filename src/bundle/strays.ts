import { basename } from 'node:path';

const STRAY_NAME =
  /^\.env(rc|\..*)?$|^\.(netrc|npmrc|pypirc|pgpass|git-credentials|vault-token|dockercfg)$|^id_(rsa|dsa|ecdsa|ed25519)$|kubeconfig(\.\w+)?$|^keys\.txt$|\.(env|key|agekey|p12|pfx|jks|tfstate|tfvars|swp|bak|orig)$|\.(dec|decrypted|plain)(\.|$)|~$/i;
const STRAY_FOLDER = /(^|\/)\.(git|ssh|kube|aws|gnupg|docker|terraform)\//;

const CREDENTIALS: [string, RegExp][] = [
  ['a private key', /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----/],
  ['an age key', /AGE-SECRET-KEY-(PQ-)?1[A-Z\d]{20}/],
  ['a kubeconfig', /^(?=[\s\S]*\bkind"?: *"?Config\b)(?=[\s\S]*\b(clusters|users)"?:)/],
];

/** The kind of credential that a file holds, if it is plain to see. */
export function credentialIn(bytes: Buffer): string | undefined {
  const text = bytes.toString('latin1');
  return CREDENTIALS.find(([, pattern]) => pattern.test(text))?.[0];
}

/** True for the names under which people and tools leave credentials and copies lying about. */
export function hasStrayName(path: string): boolean {
  return STRAY_NAME.test(basename(path)) || STRAY_FOLDER.test(path);
}
