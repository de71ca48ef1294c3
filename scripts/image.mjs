// `npm run image`: set up, then make the container image of deploy/Containerfile.
import { runBundled } from './run-bundled.mjs'
import { fail, setUp } from './set-up.mjs'

if (process.platform !== 'linux') fail("The image is made on Linux, since it takes this machine's Node and its addons.")
await setUp()
await runBundled('image', 'scripts/image/main.ts')
