// The JavaScript and TypeScript kernel. Cells run on the main thread; a second thread stays free to stop them.
import { isMainThread } from 'node:worker_threads'
import { serve } from './kernel.js'
import { listen } from './listener.js'

if (isMainThread) serve(process.argv[2] === 'typescript')
else listen()
