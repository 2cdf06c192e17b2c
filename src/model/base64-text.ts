import { isUtf8 } from 'node:buffer';
import { type Location, NylError } from './errors.js';

/** Decodes base64 that a user wrote. Node alone would skip stray characters, and replace bytes that are not UTF-8. */
export function decodeBase64Text(text: string, locate?: () => Location): string {
  const encoded = text.replace(/\s/g, '');
  if (!/^[\w+/-]*={0,2}$/.test(encoded) || encoded.replace(/=/g, '').length % 4 === 1) {
    throw new NylError('this text is not base64', { location: locate?.(), hint: 'check the value that is passed in' });
  }
  const bytes = Buffer.from(encoded, 'base64');
  if (isUtf8(bytes)) return bytes.toString();
  throw new NylError('this base64 does not hold UTF-8 text', {
    location: locate?.(),
    hint: 'leave binary data encoded',
  });
}
