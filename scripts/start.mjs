// `npm start`: set up, then be the CLI. The CLI itself sees to system packages and the guest image.
import { setUp } from './set-up.mjs'

process.env.HUTCH_PROGRAM = 'npm start --'
await setUp()
// npm has moved to the checkout, and paths on the command line are relative to where the user is.
process.chdir(process.env.INIT_CWD ?? '.')
await import(new URL('../dist/cli.js', import.meta.url).href)
