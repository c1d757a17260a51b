import { mount } from 'svelte'
import Viewers from './Viewers.svelte'

mount(Viewers, { target: document.querySelector('#app') })
