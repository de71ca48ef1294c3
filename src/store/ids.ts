import { randomBytes } from 'node:crypto'

/** An opaque id. It is hex, so it is safe in a path, a URL and a host name, and is never taken for a flag. */
export const newId = (): string => randomBytes(6).toString('hex')
