"""The served pages. They only read: their forms make changes through the API, from static/forms.js."""
