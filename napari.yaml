name: napari-cddsa
display_name: napari-cddsa
categories: [Segmentation, Annotation, Visualization, IO]
contributions:
  commands:
    - {id: napari-cddsa.segment, title: Segment, python_name: "napari_cddsa.gui.segment.panel:SegmentPanel"}
    - {id: napari-cddsa.styles, title: Styles, python_name: "napari_cddsa.gui.styles.panel:StylesPanel"}
    - {id: napari-cddsa.review, title: Review, python_name: "napari_cddsa.gui.review.panel:ReviewPanel"}
    - {id: napari-cddsa.read, title: Open a scan or a mask, python_name: "napari_cddsa.gui.reader:get_reader"}
    - {id: napari-cddsa.write, title: Save a mask, python_name: "napari_cddsa.gui.writer:write_labels"}
    - {id: napari-cddsa.write_rtstruct, title: Save as RTSTRUCT, python_name: "napari_cddsa.gui.writer:write_rtstruct"}
    - {id: napari-cddsa.write_seg, title: Save as DICOM SEG, python_name: "napari_cddsa.gui.writer:write_seg"}
    - {id: napari-cddsa.retina, title: Fundus photograph, python_name: "napari_cddsa.gui.samples:retina"}
    - {id: napari-cddsa.head, title: Head MRI, python_name: "napari_cddsa.gui.samples:head"}
  widgets:
    - {command: napari-cddsa.segment, display_name: Segment, tabify: true}
    - {command: napari-cddsa.styles, display_name: Styles, tabify: true}
    - {command: napari-cddsa.review, display_name: Review, tabify: true}
  readers:
    - command: napari-cddsa.read
      accepts_directories: true
      filename_patterns:
        - "*.nii"
        - "*.nii.gz"
        - "*.nrrd"
        - "*.mha"
        - "*.dcm"
        - "*.dicom"
        - "*.ima"
        - "*.png"
        - "*.jpg"
        - "*.jpeg"
        - "*.tif"
        - "*.tiff"
        - "*.bmp"
        # DICOM files often have no extension, or a UID for a name.
        - "*.[0-9]"
        - "*[0-9][0-9]"
        - "[!.]"
        - "[!.][!.]"
        - "[!.][!.][!.]"
        - "[!.][!.][!.][!.]"
        - "[!.][!.][!.][!.][!.]"
        - "[!.][!.][!.][!.][!.][!.]"
        - "[!.][!.][!.][!.][!.][!.][!.]"
        - "*[!.][!.][!.][!.][!.][!.][!.][!.]"
  writers:
    - command: napari-cddsa.write
      display_name: Mask on its scan's grid
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii, .nrrd, .mha, .png, .tif, .tiff]
    - command: napari-cddsa.write_rtstruct
      display_name: RTSTRUCT
      layer_types: [labels]
      filename_extensions: [.dcm]
    - command: napari-cddsa.write_seg
      display_name: DICOM SEG
      layer_types: [labels]
      filename_extensions: [.seg.dcm]
  sample_data:
    - {command: napari-cddsa.retina, key: retina, display_name: Fundus photograph}
    - {command: napari-cddsa.head, key: head, display_name: Head MRI with a synthetic lesion}
