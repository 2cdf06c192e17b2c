import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { Hole } from '../../model/generated.js';

/** A line break of a PEM block as it stands in a file, with the indentation after it, or in JSON. */
const LINE_BREAK = /(?:\r?\n|\\+n)[ \t]*/g;

function attempt<T>(parse: (pem: string) => T, text: string): T | undefined {
  try {
    return parse(text.replace(LINE_BREAK, '\n'));
  } catch {
    return undefined;
  }
}

const certificateIn = (text: string) =>
  text.startsWith('-----BEGIN CERTIFICATE') ? attempt((pem) => new X509Certificate(pem), text) : undefined;

/** `old`, with the line breaks and the indentation of `fresh`. */
export function laidOutLike(fresh: string, old: string): string {
  const [lineBreak = '\n'] = fresh.match(LINE_BREAK) ?? [];
  return old.replace(LINE_BREAK, () => lineBreak);
}

export function expiryOf(text: string): Date | undefined {
  const certificate = certificateIn(text);
  return certificate && new Date(certificate.validTo);
}

const namesOf = ({ subject, subjectAltName }: X509Certificate) => `${subject} ${subjectAltName?.split(', ').sort()}`;

/** What an old certificate itself shows: that it is for other names, or from another CA, than the source asks for. */
export function isOutdated({ text, ca, hasRandomNames }: Hole, oldText: string): boolean {
  const [fresh, old, signer] = [text, oldText, ca ?? ''].map(certificateIn);
  if (!fresh || !old) return false;
  return (
    (!hasRandomNames && namesOf(fresh) !== namesOf(old)) || (signer !== undefined && !old.verify(signer.publicKey))
  );
}

/** `renewed`, and those of `all` that are useless without them: keys, their certificates, and the CAs of those. */
export function withRelatives(renewed: readonly Hole[], all: readonly Hole[]): Set<Hole> {
  const family = new Set(renewed);
  // Parsing keys is slow, and needless if none or all are renewed.
  if (family.size === 0 || all.every((hole) => family.has(hole))) return family;
  const parsed = new Map(
    all.map((hole) => [hole, { certificate: certificateIn(hole.text), key: attempt(createPrivateKey, hole.text) }]),
  );
  const needs = (a: Hole, b: Hole) => {
    const [{ certificate } = {}, other = { certificate: undefined, key: undefined }] = [parsed.get(a), parsed.get(b)];
    if (laidOutLike(a.text, b.text) === a.text) return true;
    if (other.key) return certificate?.checkPrivateKey(other.key);
    return other.certificate && certificate?.verify(other.certificate.publicKey);
  };
  for (const member of family) {
    for (const other of all)
      if (!family.has(other) && (needs(member, other) || needs(other, member))) family.add(other);
  }
  return family;
}
