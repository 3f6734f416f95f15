format: jb-book
root: index
parts:
  - caption: The ideas
    chapters:
      - file: ideas/uncertainty
      - file: ideas/prototypes
      - file: ideas/distances
      - file: ideas/layer
      - file: ideas/class-means
  - caption: The evidence
    chapters:
      - file: evidence/method
      - file: evidence/accuracy
      - file: evidence/agreement
      - file: evidence/confidence
      - file: evidence/features
      - file: evidence/browser
      - file: evidence/replication
      - file: evidence/flexibility
      - file: evidence/humanlike
      - file: evidence/deepncm
      - file: evidence/new-classes
  - caption: Using it
    chapters:
      - file: using/rerun
      - file: using/own-model
      - file: using/own-experiment
      - file: using/lab
  - caption: Appendices
    chapters:
      - file: appendices/departures
      - file: appendices/provenance
      - file: appendices/glossary
      - file: appendices/references
