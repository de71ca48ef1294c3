import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { cacheFolder } from '../../src/protocol/home.js'

/** This file is two folders down, as is its bundle. */
export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

export const CACHE = cacheFolder(process.env)

/** What is kept from one build to the next. */
export const WORKSHOP = join(CACHE, 'container')
