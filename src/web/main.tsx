import './styles/index.css'
import { QueryClientProvider } from '@tanstack/react-query'
import { StrictMode } from 'react'
import { createRoot } from 'react-dom/client'
import { Router } from 'wouter'
import { APP_PATH } from '../protocol/sandbox-names.js'
import { queries } from './api/queries.js'
import { App } from './shell/app.js'
import { registerWorker } from './shell/install.js'
import { followTheme } from './shell/theme.js'

followTheme()
registerWorker()

createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <Router base={APP_PATH}>
        <App />
      </Router>
    </QueryClientProvider>
  </StrictMode>,
)
