import { RE2JS } from 're2js';
import { displayPath, NylError } from '../model/errors.js';
import { stringAt } from '../model/json.js';
import { damaged, type SopsFile } from './sops-file.js';

type Rule = (keys: readonly string[]) => boolean;

function anyKeyMatches(file: SopsFile, pattern: string): Rule {
  try {
    const regex = RE2JS.compile(pattern);
    return (keys) => keys.some((key) => regex.matcher(key).find());
  } catch {
    throw damaged(file.path, 'its metadata has an invalid regular expression');
  }
}

/** Tells whether the value below `keys` must be ciphertext. Going by its look would let clear text be slipped in. */
export function encryptionRule(file: SopsFile): Rule {
  const setting = (name: string) => stringAt(file.metadata, name);
  if (setting('encrypted_comment_regex') || setting('unencrypted_comment_regex')) {
    throw new NylError(`${displayPath(file.path)} marks its secrets with comments, so it needs the sops program`, {
      hint: 'install sops and put it on PATH',
    });
  }
  const encryptedRegex = setting('encrypted_regex');
  if (encryptedRegex) return anyKeyMatches(file, encryptedRegex);
  const encryptedSuffix = setting('encrypted_suffix');
  if (encryptedSuffix) return (keys) => keys.some((key) => key.endsWith(encryptedSuffix));
  const clearRegex = setting('unencrypted_regex');
  if (clearRegex) {
    const isClear = anyKeyMatches(file, clearRegex);
    return (keys) => !isClear(keys);
  }
  const clearSuffix = setting('unencrypted_suffix') || '_unencrypted';
  return (keys) => !keys.some((key) => key.endsWith(clearSuffix));
}
