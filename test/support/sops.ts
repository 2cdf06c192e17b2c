import { execaSync } from 'execa';

/** A new age key. Give `env` to a process that should decrypt with it. */
export function ageKey() {
  const { stdout } = execaSync('age-keygen');
  const secretKey = /^AGE-SECRET-KEY-\w+/m.exec(stdout)[0];
  return { secretKey, recipient: /age1\w+/.exec(stdout)[0], env: { SOPS_AGE_KEY: secretKey } };
}

/** `content` (text in `format`, or data) as the real sops encrypts it for `key`. `format` is yaml, json or dotenv. */
export function encrypt(content, key, { format = 'yaml', args = [] } = {}) {
  const isText = typeof content === 'string';
  const types = ['--input-type', isText ? format : 'json', '--output-type', format];
  return execaSync('sops', ['encrypt', '--age', key.recipient, '--filename-override', 'secrets', ...types, ...args], {
    input: isText ? content : JSON.stringify(content),
    stripFinalNewline: false,
  }).stdout;
}
