image: {repository: registry.example.com/tagmill}
store: s3://my-bucket/tagmill
