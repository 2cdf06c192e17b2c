export { formatError, NylError } from './model/errors.js';
